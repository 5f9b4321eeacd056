#include "loden/framework/channel/channel_error.h"

namespace loden::channel {

ChannelError CurrentError() {
  try {
    throw;
  } catch (const ChannelError& error) {
    return error;
  } catch (const OutOfMemory& error) {
    return {Reason::kLocal, error.what()};  // Its code is only for its own type.
  } catch (const Error& error) {
    return {Reason::kLocal, error.what(), error.code()};
  } catch (const std::exception& error) {
    return {Reason::kLocal, error.what()};
  } catch (...) {
    return {Reason::kLocal, "work on a stream threw something that is not an exception"};
  }
}

}  // namespace loden::channel
