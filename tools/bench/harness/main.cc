// A worker answers the driver's requests, one a line. driver/worker.py describes them.

#include <exception>
#include <fstream>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>

#include "loden/tools/bench/harness/operation.h"

namespace loden::bench {
namespace {

template <typename T>
T Next(std::istream& words) {
  T value;
  if (!(words >> value)) throw std::invalid_argument("the request is cut short");
  return value;
}

void Save(const Results& results, std::ostream& reply) {
  std::ofstream file("result", std::ios::binary);
  for (const Result& output : results.outputs) {
    const auto bytes = std::as_bytes(std::span(output.values));
    file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
    for (const int64_t extent : output.shape) reply << extent << ',';
    reply << ':' << output.values.size() << ' ';
  }
  if (!file.flush()) throw std::runtime_error("cannot write the result");
}

void Answer(std::istream& request, Formulations& formulations, std::ostream& reply) {
  const auto verb = Next<std::string>(request);
  if (verb == "set_up") {
    formulations.clear();
    const auto operation = Next<std::string>(request);
    formulations = Operation::SetUp(operation, Arguments(request));
    for (const Formulation& formulation : formulations) reply << formulation.name << ' ';
    return;
  }
  const Formulation& formulation = formulations.at(Next<size_t>(request));
  if (verb == "result") {
    Save(formulation.result(), reply);
  } else if (verb == "time") {
    formulation.time(Next<int64_t>(request));
    reply << formulation.time(Next<int64_t>(request)).count();
  } else if (verb == "peak_memory") {
    if (formulation.peak_memory) reply << formulation.peak_memory();
  } else {
    throw std::invalid_argument("unknown request '" + verb + "'");
  }
}

}  // namespace
}  // namespace loden::bench

int main() try {
  // libstdc++ counts references without atomics until a process starts its first thread.
  std::thread([] {}).join();

  loden::bench::Formulations formulations;
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream request(line);
    loden::bench::Answer(request, formulations, std::cout);
    std::cout << '\n' << std::flush;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
