#include "loden/tests/kit/subject.h"

namespace loden::test {

Subject::Subject(const char* name, Attributes attributes)
    : function_([name = std::string(name), attributes = std::move(attributes)](
                    const Context& ctx, const Values& inputs) {
        const std::vector<NamedValue> named(attributes.begin(), attributes.end());
        return Operator::Get(name).Call(ctx, inputs, named);
      }) {}

}  // namespace loden::test
