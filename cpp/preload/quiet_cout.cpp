// librocprof-quiet.so, which keeps back the banners that roctracer's tool writes to std::cout as it
// loads. It is a library of its own because it needs the C++ library, which that tool loads anyway.
#include <pthread.h>

#include <atomic>
#include <iostream>

namespace {

// Drops one thread's text. The program's other threads may be printing, so theirs is passed on.
class Filter : public std::streambuf {
 public:
  std::streambuf* next = nullptr;
  std::atomic<pthread_t> muted{};

 private:
  bool is_muted() const { return pthread_equal(muted, pthread_self()); }

  int_type overflow(int_type letter) override {
    if (is_muted() || letter == traits_type::eof()) return traits_type::not_eof(letter);
    return next->sputc(traits_type::to_char_type(letter));
  }
  std::streamsize xsputn(const char* text, std::streamsize length) override {
    return is_muted() ? length : next->sputn(text, length);
  }
  int sync() override { return is_muted() ? 0 : next->pubsync(); }
};

// Unlike the public `rdbuf`, `set_rdbuf` leaves the stream's state alone.
struct Stream : std::ios {
  static void set_buffer(std::ios& stream, std::streambuf* buffer) {
    (stream.*&Stream::set_rdbuf)(buffer);
  }
};

}  // namespace

// Drops or passes on again what the calling thread writes to std::cout.
extern "C" [[gnu::visibility("default")]] void rocprof_mute_cout(bool is_muted) {
  // It is never destroyed, because another thread may still be inside it.
  static auto* filter = new Filter;
  std::streambuf* current = std::cout.rdbuf();
  if (is_muted && current && current != filter) {
    filter->next = current;
    Stream::set_buffer(std::cout, filter);
  } else if (!is_muted && current == filter) {
    Stream::set_buffer(std::cout, filter->next);
  }
  filter->muted = is_muted ? pthread_self() : pthread_t{};
}
