// The table of constants that TVM prints as `metadata = tvm.ir.load_json("...")`. The JSON lists
// nodes that refer to one another by position. As JSON is nearly Python, the script's parser reads
// it.

#include <algorithm>
#include <cstring>
#include <map>
#include <string_view>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "compiler/frontend/script/terms/vocabulary.h"
#include "limber/value.h"

namespace limber::compiler::script {
namespace {

constexpr std::string_view kConstantKeys[] = {"relax.expr.Constant", "ir.GenericConst"};
constexpr uint64_t kTensorMagic = 0xdd5e40f096b4a13f;

// What precedes a saved tensor's dimensions, its byte count and its elements.
struct TensorHeader {
  uint64_t magic;
  uint64_t reserved;
  int32_t device_type;
  int32_t device_id;
  int32_t rank;
  uint8_t code;  // DLPack's.
  uint8_t bits;
  uint16_t lanes;
};

template <typename Field>
Field Take(std::string_view& bytes) {
  if (bytes.size() < sizeof(Field)) Fail("a tensor is cut short");
  Field field{};
  std::memcpy(&field, bytes.data(), sizeof(Field));
  bytes.remove_prefix(sizeof(Field));
  return field;
}

DType DTypeOf(const TensorHeader& header) {
  constexpr const char* kCodeNames[] = {"int",    "uint",    "float", "handle",
                                        "bfloat", "complex", "bool"};
  if (header.code >= std::size(kCodeNames) || header.lanes != 1)
    Fail("a tensor's dtype is not supported");
  const std::string name = kCodeNames[header.code];
  if (name == "bool" || (name == "uint" && header.bits == 1)) return DType::kBool;
  return ToDType({Atom::String(absl::StrCat(name, header.bits))});
}

Atom ReadTensor(const std::string& base64) {
  std::string decoded;
  if (!absl::Base64Unescape(base64, &decoded)) Fail("a tensor's data is not base64");
  std::string_view bytes = decoded;
  const auto header = Take<TensorHeader>(bytes);
  if (header.magic != kTensorMagic || header.rank < 0 || header.rank > kMaxRank) {
    Fail("a tensor's header is malformed");
  }
  std::vector<int64_t> shape(header.rank);
  for (int64_t& dimension : shape) dimension = Take<int64_t>(bytes);
  Take<int64_t>(bytes);
  return ConstantFromBytes(DTypeOf(header), shape, bytes);
}

bool HasKey(const Term& dictionary, const std::string& key) {
  return std::ranges::any_of(ToEntries(dictionary),
                             [&](auto& entry) { return entry.first == key; });
}

// TVM 0.19 writes some positions as strings.
const Term& ItemAt(const Term& list, const Term& position) {
  int64_t index = -1;
  if (!position.Is(Atom::Kind::kString)) {
    index = ToInteger(position);
  } else if (!absl::SimpleAtoi(ToText(position), &index)) {
    Fail("'", ToText(position), "' is not a position");
  }
  if (index < 0 || index >= std::ssize(ToItems(list))) Fail("there is no item ", index);
  return ToItems(list)[index];
}

// Nodes that share a tensor share its constant, so the table is no larger than its text.
class TableReader {
 public:
  explicit TableReader(const Term& table)
      : table_(table), nodes_(LookUp(table, "nodes")), is_old_(HasKey(table, "b64ndarrays")) {}

  Term Read() {
    const Term& root = ItemAt(nodes_, LookUp(table_, is_old_ ? "root" : "root_index"));
    const Terms data = ToItems(LookUp(root, "data"));
    const Terms keys = is_old_ ? ToItems(LookUp(root, "keys")) : Terms();
    if (is_old_ ? keys.size() != data.size() : data.size() % 2 != 0) Fail("its root is not a map");
    Terms entries;
    for (size_t i = 0; i < data.size(); ++i) {
      const Term key = is_old_ ? keys[i] : DataOf(data[i++]);
      if (std::ranges::find(kConstantKeys, ToText(key)) == std::end(kConstantKeys)) continue;
      const Term positions = DataOf(data[i]);
      Terms constants;
      for (const Term& position : ToItems(positions)) constants.push_back({ConstantAt(position)});
      entries.insert(entries.end(), {key, {MakeSequence(std::move(constants))}});
    }
    return {Dictionary{MakeSequence(std::move(entries))}};
  }

 private:
  Term DataOf(const Term& position) const { return LookUp(ItemAt(nodes_, position), "data"); }

  // The old table keeps tensors in a list of their own, and the new one among its nodes.
  Term TensorTextOf(const Term& position) const {
    if (is_old_) {
      const Term fields = LookUp(ItemAt(nodes_, position), "attrs");
      return ItemAt(LookUp(table_, "b64ndarrays"), LookUp(fields, "data"));
    }
    const Term fields = DataOf(position);
    return DataOf(LookUp(fields, HasKey(fields, "value") ? "value" : "data"));
  }

  Atom ConstantAt(const Term& position) {
    const Term text = TensorTextOf(position);
    Atom& constant = constants_[&ToText(text)];
    if (constant.IsNone()) constant = ReadTensor(ToText(text));
    return constant;
  }

  Term table_;
  Term nodes_;
  bool is_old_;
  std::map<const std::string*, Atom> constants_;
};

}  // namespace

Term LoadMetadata(const std::string& json) {
  const Members none;
  Evaluator evaluator(&none);
  evaluator.Define("true", {true});
  evaluator.Define("false", {false});
  evaluator.Define("null", {});
  try {
    return TableReader(evaluator.Evaluate(ParseExpression(json))).Read();
  } catch (const CompileError& error) {
    Fail("cannot read the metadata table: ", error.what());
  }
}

}  // namespace limber::compiler::script
