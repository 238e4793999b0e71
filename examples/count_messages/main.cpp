// Adds a message to a store, reads it back, and counts the messages of each queue.
#include <iostream>
#include <mqstore/reader.hpp>
#include <mqstore/writer.hpp>

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: count_messages STORE\n";
    return 2;
  }
  mqstore::Writer writer(argv[1]);
  const mqstore::Receipt receipt = writer.append({.topic = "greetings", .body = "hello"});
  writer.close();

  const mqstore::Reader reader(argv[1]);
  if (const auto message = reader.read_at(receipt.log_offset)) std::cout << message->body << '\n';
  for (const mqstore::QueueKey& queue : reader.queues()) {
    const mqstore::QueueRange range = reader.range(queue);
    std::cout << queue.topic << '/' << queue.queue_id << ": " << range.max - range.min << '\n';
  }
  return 0;
} catch (const mqstore::Error& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
