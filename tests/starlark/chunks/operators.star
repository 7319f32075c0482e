assert_eq([True == 1, [True] == [1], {0: True} == {0: 1}, 1 == 1.0, [] == (), True in [1]], [False, False, False, True, False, False])
keys = {1: "int", True: "bool", (0,): "int", (False,): "bool"}
assert_eq([keys[1], keys[True], keys[1.0], keys[(False,)]], ["int", "bool", "int", "bool"])
assert_eq([repr(k) for k in keys], ["1", "True", "(0,)", "(False,)"])
assert_eq(keys.items()[1], (True, "bool"))
assert_eq(repr(keys), '{1: "int", True: "bool", (0,): "int", (False,): "bool"}')
---
nan = float("nan")
assert_eq([nan == float("nan"), nan > float("inf"), {nan: 1}[float("nan")]], [True, True, 1])
assert_eq([7 // 2, -7 // 2, -7 % 3, 7 / 2, 7.0 // 2, 1 << 70, ~5, 6 & 3, 6 | 3, 6 ^ 3], [3, -4, 2, 3.5, 3.0, 1180591620717411303424, -6, 2, 7, 5])
assert_eq([str(x) for x in [1.0, 0.1, 1e16, 1e17, 1e-5, -0.0, float("inf")]], ["1.0", "0.1", "10000000000000000.0", "1e+17", "1e-05", "-0.0", "+inf"])
assert_eq(["ab" * 2, 2 * [1], (1,) * -1], ["abab", [1, 1], ()])
assert_eq({1: 2, 3: 4} | {1: 5}, {1: 5, 3: 4})
assert_eq([[1, "a"] < [1, "b"], (1,) < (1, 2), False < True, 1 < 1.5], [True] * 4)
assert_eq(["hello"[1:-1], [1, 2, 3][::-1], list(range(10)[2:8:3])], ["ell", [3, 2, 1], [2, 5]])
assert_eq(1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 - 2 * 3, 12)
---
True + 1  ### unsupported binary operation: bool + int
---
[1] + (2,)  ### unsupported binary operation: list + tuple
---
x = ("a" +
     "b" + 1)  ### unsupported binary operation: string + int
---
-True  ### unsupported unary operation: -bool
---
1 < "a"  ### unsupported comparison: int <=> string
---
None < None  ### unsupported comparison
---
1 // 0  ### integer division by zero
---
1.0 % 0  ### floating-point modulo by zero
---
1 << -1  ### negative shift count
---
1 in "a"  ### requires string as left operand
---
[] in {}  ### unhashable type: 'list'
---
{(1, []): 2}  ### unhashable type: 'list'
---
{"a": 1, "a": 2}  ### duplicate key: "a"
---
[1][1]  ### index out of range (index is 1, but sequence has 1 element
---
[1][False]  ### got bool for list index, want int
---
{"linux": 1}["linxu"]  ### did you mean 'linux'?
---
"abc"[::0]  ### slice step cannot be zero
---
(1,)[0] = 2  ### not in a 'tuple'
---
struct(a = 1).a = 2  ### cannot set .a field
---
[].__class__  ### 'list' value has no field or method '__class__'
---
getattr(len, "function")  ### no field or method 'function'
---
struct().values  ### no field or method 'values'
---
[].sort()  ### use sorted(...)
---
assert_eq(repr([1 // 0.1, float("inf") // 2, -1 // 2.0, -1 % 1.0, 1 % -1.0]), "[10.0, +inf, -1.0, -0.0, 0.0]")
---
1 >> (1 << 31)  ### want value in signed 32-bit range
---
{range(3): 1}  ### unhashable type: 'range'
