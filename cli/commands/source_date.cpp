#include "cli/commands/source_date.hpp"

#include "cli/text/environment.hpp"
#include "formats/failure.hpp"
#include "formats/text.hpp"
#include "formats/utf8.hpp"

namespace mqstore::cli {

StoreOptions with_source_date(StoreOptions options) {
  constexpr std::int64_t kEndOfYear9999 = 253'402'300'799;
  const std::string_view text = environment_variable("SOURCE_DATE_EPOCH");
  if (text.empty()) return options;
  const std::int64_t seconds = parse_decimal(text).value_or(-1);
  if (seconds < 0 || seconds > kEndOfYear9999) {
    fail(ErrorKind::bad_input,
         "SOURCE_DATE_EPOCH is '{}'; it must be whole seconds since 1970, as 'date +%s' prints "
         "them",
         printable(text.substr(0, 80)));
  }
  options.fixed_time = seconds * 1000;
  return options;
}

}  // namespace mqstore::cli
