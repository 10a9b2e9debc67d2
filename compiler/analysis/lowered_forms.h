// The bindings that the last passes make. Their types are given, not inferred, as every check that
// inference would add has been made already.

#ifndef LIMBER_COMPILER_ANALYSIS_LOWERED_FORMS_H_
#define LIMBER_COMPILER_ANALYSIS_LOWERED_FORMS_H_

#include <string>
#include <string_view>
#include <vector>

#include "compiler/ir/graph/nodes.h"

namespace limber::compiler {

// `arguments` must include those that have defaults.
Binding Bind(Atom variable, std::string_view operator_name, Atoms arguments, Location location);

// A binding that is made for its effect.
Binding Statement(std::string_view operator_name, Atoms arguments, Location location);

// Binds `variable` to a call of the builtin `name`.
Binding BindBuiltin(Atom variable, const std::string& name, Atoms arguments, Location location);

// An allocation's device: the host, or the one that the module's kernels run on.
inline constexpr int64_t kHostIndex = -1;
inline constexpr int64_t kDeviceIndex = 0;

// New storage of `bytes`, and the placing of a `builtin.alloc_tensor` in it.
Binding BindStorage(const Expr& bytes, const Atom& device, std::string_view scope,
                    Location location);
Binding BindInStorage(const Binding& allocation, const Atom& storage, const Expr& offset);

// Appends what gives a `builtin.alloc_tensor` storage of its own.
void AppendWithOwnStorage(const Binding& allocation, std::vector<Binding>& bindings);

// Storage of this scope is a slice of the VM's arena, and is gone when its function returns.
inline constexpr std::string_view kFrameScope = "frame";
bool IsFrameStorage(const Binding& binding);

// Whether `binding` gives its first argument's memory another shape.
bool IsView(const Binding& binding);

// Whether its caller sees it write an argument. A pure function that is called for its result must
// leave its arguments as they were.
bool ShowsWrites(const Function& function);

// The last binding of `block` if its value is the block's result, else null.
const Binding* TailBinding(const Block& block);

// The symbols that stand alone in `type`, which matching a value against it can bind. A match that
// binds a new one starts a region, for the memory plan and the shape heap alike.
Exprs PatternSymbols(const Type& type);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_ANALYSIS_LOWERED_FORMS_H_
