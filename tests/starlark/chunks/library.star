assert_eq("%s %r %d %x %o %f %e %g %%" % ("a", "b", 3.9, 255, 8, 0.5, 1500, 2.5), 'a "b" 3 ff 10 0.500000 1.500000e+03 2.5 %')
assert_eq(["%s" % [1], "%s" % ((1, 2),), "%s" % {}], ["[1]", "(1, 2)", "{}"])
assert_eq("{} {x} {{}} {}".format(1, "b", x = [""]), '1 [""] {} b')
assert_eq("{1}{0}".format("a", "b"), "ba")
assert_eq(repr("a\"\\\n\001'"), '"a\\"\\\\\\n\\x01\'"')
---
"%5d" % 1  ### unsupported format character "5"
---
"%s %s" % 1  ### not enough arguments
---
"%s" % (1, 2)  ### not all arguments converted
---
"{0.__class__}".format(1)  ### invalid character '.'
---
"{:>3}".format(1)  ### no conversions or format specifications
---
"{} {0}".format(1)  ### cannot mix
---
"{".format()  ### unmatched '{'
---
assert_eq(["a b".title(), "aB".capitalize(), "é".upper(), "a1".isalnum(), "".isdigit()], ["A B", "Ab", "é", True, False])
assert_eq(["a,b,c".split(",", 1), "a,b,c".rsplit(",", maxsplit = 1), "".split(",")], [["a", "b,c"], ["a,b", "c"], [""]])
assert_eq(["a\r\nb\f\n\nc".splitlines(), "a\n".splitlines(True)], [["a", "b\f", "", "c"], ["a\n"]])
assert_eq(["a=b=c".partition("="), "a".rpartition("=")], [("a", "=", "b=c"), ("", "", "a")])
assert_eq([" a\n".strip(), "xxax".lstrip("x"), "a.py".removesuffix(".py"), "ab".removeprefix("b")], ["a", "ax", "a", "ab"])
assert_eq(["banana".find("an", 2), "banana".rindex("a", 0, -1), "banana".count("a"), "a".find("b")], [3, 3, 3, -1])
assert_eq(["aaa".replace("a", "b", 2), "ab".replace("", "-"), "-".join({"a": 1, "b": 2})], ["bba", "-a-b-", "a-b"])
assert_eq(["abc".startswith(("x", "a")), "abc".endswith("b", 0, 2), list("ab".elems())], [True, True, ["a", "b"]])
---
",".join([1])  ### expected string for sequence element 0
---
"a".split("")  ### empty separator
---
"a".index("b")  ### substring not found
---
items = [1, 2]
items.insert(-1, True)
items.extend(range(2))
items.remove(True)
assert_eq([items.pop(), items.pop(0), items.index(0)], [1, 1, 1])
assert_eq(items, [2, 0])
entries = dict([("a", 1)], b = 2, pairs = 3)
entries.update({"a": 0}, c = 4)
assert_eq([entries.popitem(), entries.pop("pairs"), entries.get("x", default = 5), entries.setdefault("b", 9)], [("a", 0), 3, 5, 2])
assert_eq([entries.keys(), entries.values()], [["b", "c"], [2, 4]])
---
[].pop()  ### out of range
---
[1].remove(True)  ### not found in list
---
dict(["ab"])  ### element #0 is not iterable
---
assert_eq([int("-0x1f", 16), int("0b11", 0), int("0b11", 16), int("007"), int(-2.9), int(True)], [-31, 3, 2833, 7, -2, 1])
assert_eq([float("1e3"), float(True), abs(-2), bool([0])], [1000.0, 1.0, 2, True])
assert_eq([hash(""), hash("hello"), hash("polygenelubricants"), hash("é")], [0, 99162322, -2147483648, 6214])
assert_eq(sorted(["bb", "a", "cc"], key = len, reverse = True), ["bb", "cc", "a"])
assert_eq([min(2, 1.5), max(["a", "bb"], key = len), max([(1, 2), (1, 3)])], [1.5, "bb", (1, 3)])
assert_eq([zip(range(2000000000), ["a"]), enumerate(["a"], 1), reversed((1, 2))], [[(0, "a")], [(1, "a")], [2, 1]])
assert_eq([repr(range(3)), type(range(3)), type(None), repr(len)], ["range(0, 3)", "range", "NoneType", "<built-in function len>"])
---
int(" 1")  ### invalid base-10 literal
---
int("1_0")  ### invalid base-10 literal
---
float("1_0")  ### invalid float literal
---
sorted([1, True])  ### unsupported comparison
---
s = struct(b = [1], a = struct(), __class__ = None)
assert_eq(repr(s), "struct(__class__ = None, a = struct(), b = [1])")
assert_eq([s.__class__, hasattr(s, "c"), getattr(s, "c", 3)], [None, False, 3])
assert_eq(dir(struct(a = 1)), ["a", "to_json", "to_proto"])
assert_eq(struct(a = 1) + struct(b = 2), struct(b = 2, a = 1))
assert_eq({struct(a = 1, b = ("x",)): 1}[struct(b = ("x",), a = 1)], 1)
assert_eq(struct(a = 1) == struct(a = True), False)
assert_eq(struct(b = 1, a = "x").to_json(), '{"a":"x","b":1}')
---
struct(a = 1) + struct(a = 2)  ### common field 'a'
---
{struct(a = []): 1}  ### unhashable type: 'struct'
---
def diamond(order):
    a = depset(["a1", "a2"], order = order)
    b = depset(["b"], transitive = [a], order = order)
    c = depset(["c"], transitive = [a], order = order)
    return " ".join(depset(["d1", "d2", "d1"], transitive = [b, c], order = order).to_list())
assert_eq(diamond("default"), "a1 a2 b c d1 d2")
assert_eq(diamond("postorder"), "a1 a2 b c d1 d2")
assert_eq(diamond("preorder"), "d1 d2 b a1 a2 c")
assert_eq(diamond("topological"), "d1 d2 b c a1 a2")
assert_eq(depset([1], transitive = [depset([2], transitive = [depset([3])], order = "preorder")]).to_list(), [2, 3, 1])
assert_eq(repr(depset([1, 1], order = "preorder")), 'depset([1], order = "preorder")')
assert_eq([bool(depset(transitive = [depset()])), depset([1]) == depset([1])], [False, False])
---
depset([[]])  ### must not be mutable
---
depset([1], transitive = [depset(transitive = [depset(["a"])])])  ### cannot add an item of type 'string' to a depset of 'int'
---
depset(transitive = [depset([1], order = "preorder")], order = "postorder")  ### incompatible
---
depset(transitive = [[1]])  ### want 'sequence of depset or NoneType'
---
list(depset())  ### call .to_list()
---
value = {"b": [1, 2.5, None, (), {}], "a": struct(x = "\"\n\001é", y = True)}
assert_eq(json.encode(value), '{"a":{"x":"\\"\\n\\u0001é","y":true},"b":[1,2.5,null,[],{}]}')
assert_eq(json.encode_indent({"a": [1, "[,"], "b": []}, indent = " "), '{\n "a": [\n  1,\n  "[,"\n ],\n "b": []\n}')
assert_eq(json.indent('[ 1.50, { } ]', prefix = ">"), "[\n>\t1.50,\n>\t{}\n>]")
assert_eq(json.decode(' {"a": [1, 1e2, null, "\\u0041"]} '), {"a": [1, 100.0, None, "A"]})
assert_eq(json.decode("NaN", default = 0), 0)
assert_eq(
    proto.encode_text(struct(s = "a\"", n = [1, 2], m = struct(b = False), d = {"k": 1})),
    'd {\n  key: "k"\n  value: 1\n}\nm {\n  b: false\n}\nn: 1\nn: 2\ns: "a\\""\n',
)
---
json.encode({1: 2})  ### dict has int key, want string
---
json.encode(len)  ### cannot encode
---
json.decode("[1,]")  ### invalid JSON
---
s = set([3, 1, 3, True])
s.add(2)
s.discard(True)
assert_eq([repr(s), repr(set()), len(s), 1 in s, True in s], ["set([3, 1, 2])", "set()", 3, True, False])
assert_eq([list(x) for x in [s | set([0]), s & set([2, 3]), s - set([1]), s ^ set([1, 5])]], [[3, 1, 2, 0], [3, 2], [3, 2], [3, 2, 5]])
assert_eq([s == set([1, 2, 3]), s.issubset(range(4)), s.issuperset([1]), s.isdisjoint([9])], [True] * 4)
def shrink(alias):
    alias -= set([1])
    return alias.pop()
assert_eq([shrink(s), s], [3, set([2])])
---
{set(): 1}  ### unhashable type: 'set'
---
s = set([1])
x = [s.add(2) for _ in s]  ### temporarily immutable
---
assert_eq("%f %e %E %F" % (0.0000005, 1.0000005, 1e100, 1 << 63), "0.000001 1.000001e+00 1.000000E+100 9223372036854776000.000000")
assert_eq(["%e" % 0, str(1e17 - 2147483647)], ["0.000000e+00", "99999997852516350.0"])
assert_eq([depset() == depset([]), depset() == depset(order = "preorder"), depset([1]) == depset([1])], [True, False, False])
---
assert_eq(proto.encode_text(struct(a = range(2))), "a: 0\na: 1\n")
---
proto.encode_text(struct(a = {"b": [1]}))  ### in field .a: got list, want string
