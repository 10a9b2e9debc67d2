// Values, their ownership, and element conversions.
#include <cmath>

#include "limber/elements.h"
#include "tests/vm/support.h"
#include "vm/base/elements.h"

namespace limber::vm {
namespace {

TEST(ValueTest, NewTensorChecksItsShape) {
  const Value tensor = Value::NewTensor(DType::kBool, {2, 3}).value();
  EXPECT_EQ(tensor.byte_size(), 6);
  EXPECT_EQ(std::bit_cast<uintptr_t>(tensor.data()) % 64, 0);
  EXPECT_TRUE(Value::NewTensor(DType::kInt8, std::vector<int64_t>(kMaxRank, 1)).ok());
  EXPECT_TRUE(FailsWith(Value::NewTensor(DType::kInt8, std::vector<int64_t>(kMaxRank + 1, 1)),
                        {"rank 13"}));
  EXPECT_TRUE(FailsWith(Value::NewTensor(DType::kInt8, {2, -3}), {"negative", "-3"}));
  EXPECT_TRUE(FailsWith(Value::NewTensor(DType::kInt8, {1LL << 32, 1LL << 32}), {"overflows"}));
  EXPECT_TRUE(FailsWith(Value::NewTensor(DType::kInt8, {0, 1LL << 32, 1LL << 32}), {"overflows"}));
  EXPECT_TRUE(FailsWith(Value::NewTensor(DType::kInt8, {INT64_MAX}), {"memory limit"}));
}

TEST(ValueTest, AViewKeepsItsMemoryAlive) {
  const Value view = Floats({1, 2, 3, 4}).Reshaped({2, 2});
  EXPECT_EQ(Describe(view), "float32 tensor (2, 2)");
  EXPECT_EQ(Elements(view), (std::vector<float>{1, 2, 3, 4}));
}

TEST(ValueTest, OwnedCopiesOnlyWhatIsBorrowed) {
  const Value first = Floats({1, 2});
  const Value second = Floats({3});
  Value items[] = {first.Borrowed(), second};
  const Value tuple = Value::NewTuple(items).value();
  ASSERT_TRUE(tuple.borrows());
  const Value owned = tuple.Owned().value();
  EXPECT_FALSE(owned.borrows());
  EXPECT_NE(owned.items()[0].data(), first.data());
  EXPECT_EQ(Elements(owned.items()[0]), Elements(first));
  EXPECT_EQ(owned.items()[1].data(), second.data());
  EXPECT_NE(owned.Borrowed().Owned()->items()[1].data(), second.data());
}

TEST(ValueTest, AnObjectDiesWithItsLastValue) {
  struct Probe : Object {
    std::shared_ptr<int> token;
  };
  auto* probe = new Probe;
  const std::weak_ptr<int> alive = probe->token = std::make_shared<int>();
  Value first = Value::Adopt(probe);
  Value second = first.Borrowed();
  first = Value();
  EXPECT_FALSE(alive.expired());
  second = Value::Int(1);
  EXPECT_TRUE(alive.expired());
}

TEST(ValueTest, NestingIsLimited) {
  Value nest;
  for (int i = 0; i < kMaxNesting; ++i) nest = Value::NewTuple({&nest, 1}).value();
  EXPECT_TRUE(FailsWith(Value::NewTuple({&nest, 1}), {"depth limit of 256"}));
}

TEST(ValueTest, LargeTensorsPrintTheirEdges) {
  EXPECT_EQ(FormatElements(Floats({1, 2.5, 3, 4}).Reshaped({2, 2})), "[[1, 2.5],\n [3, 4]]");
  EXPECT_EQ(FormatElements(Floats(std::vector<float>(999, 7))), "[7, 7, 7, ..., 7, 7, 7]");
}

uint16_t Encode(DType dtype, double value) {
  uint16_t bits = 0;
  StoreReal(dtype, &bits, 0, value);
  return bits;
}

TEST(ElementsTest, ShortFloatsRoundToNearestEven) {
  EXPECT_EQ(Encode(DType::kFloat16, 1), 0x3c00);
  EXPECT_EQ(Encode(DType::kFloat16, -std::ldexp(1, -24)), 0x8001);
  EXPECT_EQ(Encode(DType::kFloat16, 65519), 0x7bff);
  EXPECT_EQ(Encode(DType::kFloat16, 65520), 0x7c00);
  EXPECT_EQ(Encode(DType::kBFloat16, 1), 0x3f80);
  EXPECT_EQ(Encode(DType::kBFloat16, 1e300), 0x7f80);
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16}) {
    for (uint16_t bits = 0; bits + 1 < Encode(dtype, INFINITY); ++bits) {
      const uint16_t next = bits + 1;
      const double low = LoadReal(dtype, &bits, 0);
      const double middle = (low + LoadReal(dtype, &next, 0)) / 2;
      ASSERT_EQ(Encode(dtype, low), bits);
      ASSERT_EQ(Encode(dtype, middle), next & ~1);
      ASSERT_EQ(Encode(dtype, std::nextafter(middle, INFINITY)), next);
    }
    const uint16_t nan = Encode(dtype, NAN);
    EXPECT_TRUE(std::isnan(LoadReal(dtype, &nan, 0)));
  }
}

TEST(ElementsTest, IntegersWrapAndRealsSaturate) {
  int64_t cell = 0;
  StoreInteger(DType::kInt8, &cell, 0, 200);
  EXPECT_EQ(LoadInteger(DType::kInt8, &cell, 0), -56);
  StoreReal(DType::kUInt8, &cell, 0, -3.5);
  EXPECT_EQ(LoadInteger(DType::kUInt8, &cell, 0), 0);
  StoreReal(DType::kInt64, &cell, 0, 1e30);
  EXPECT_EQ(cell, INT64_MAX);
  StoreReal(DType::kInt64, &cell, 0, NAN);
  EXPECT_EQ(cell, 0);
  StoreReal(DType::kBool, &cell, 0, 0.25);
  EXPECT_EQ(cell, 1);
}

}  // namespace
}  // namespace limber::vm
