#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "loden/core/error.h"

namespace loden::internal {

// A shared library, or the program, that has registered something. Its registrations are visible
// or hidden together. Never destroyed, as its code is never unloaded.
class Library {
 public:
  // While one is alive, the libraries that its thread loads stay hidden.
  class Load {
   public:
    Load();
    ~Load();
    Load(const Load&) = delete;
    Load& operator=(const Load&) = delete;

    // Throws if `plugin`, or a library that came with it, was refused. That refuses them all.
    void Check(Library& plugin);

   private:
    friend class Library;
    Load* outer_;
    std::vector<Library*> libraries_;
  };

  static Library& Containing(const void* address);

  const std::string& path() const { return path_; }
  bool visible() const { return state_ == State::kVisible; }
  bool refused() const { return state_ == State::kRefused; }

  // Hides its registrations for good. The first reason stands.
  void Refuse(Error reason);

 private:
  enum class State : uint8_t { kLoading, kVisible, kRefused };

  Library(std::string path, State state) : path_(std::move(path)), state_(state) {}

  std::string path_;
  std::atomic<State> state_;
  std::unique_ptr<Error> refusal_;
};

}  // namespace loden::internal
