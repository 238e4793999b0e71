#include "formats/charset.hpp"

#include <unicode/ucnv.h>

#include <memory>

#include "formats/buffer.hpp"
#include "formats/failure.hpp"
#include "formats/utf8.hpp"

namespace mqstore {
namespace {

/// A converter has state, so each thread keeps its own. Null if ICU does not know the name.
UConverter* converter_for(const std::string& name) {
  thread_local std::string opened_name;
  thread_local std::unique_ptr<UConverter, decltype(&ucnv_close)> opened(nullptr, ucnv_close);
  if (opened && name == opened_name) return opened.get();
  UErrorCode status = U_ZERO_ERROR;
  opened.reset(ucnv_open(name.c_str(), &status));
  ucnv_setToUCallBack(opened.get(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
  opened_name = name;
  return opened.get();
}

}  // namespace

Charset::Charset(std::string name) : name_(std::move(name)) {
  if (converter_for(name_) != nullptr) return;
  fail(ErrorKind::bad_input,
       "'{}' is not a known character set; give a name such as GBK, GB18030, Big5 or ISO-8859-1",
       printable(name_));
}

std::optional<std::string_view> Charset::to_utf8(std::string_view bytes) const {
  constexpr std::size_t kMostGrowth = 4;
  const std::size_t room = std::min<std::size_t>(kMostGrowth * bytes.size() + 1, INT32_MAX);
  if (bytes.empty()) return bytes;
  thread_local Buffer text;
  UErrorCode status = U_ZERO_ERROR;
  char* start = text.room(room);
  const std::int32_t size =
      ucnv_toAlgorithmic(UCNV_UTF8, converter_for(name_), start, static_cast<std::int32_t>(room),
                         bytes.data(), static_cast<std::int32_t>(bytes.size()), &status);
  return status > U_ZERO_ERROR ? std::nullopt : std::optional(std::string_view(start, size));
}

}  // namespace mqstore
