def f(a, b = 2, *args, c, d = 4, **kwargs):
    return a, b, args, c, d, kwargs
assert_eq(f(1, c = 3), (1, 2, (), 3, 4, {}))
assert_eq(f(self = 0, c = 3, *range(3), **{"a-b": 5}), (0, 1, (2,), 3, 4, {"self": 0, "a-b": 5}))
assert_eq((lambda x, y = 1: x + y)(2), 3)
assert_eq([type(f), type(len), type("".join)], ["function", "builtin_function_or_method", "builtin_function_or_method"])
---
def adder(n):
    def add(x):
        return x + n
    return add
assert_eq([adder(1)(2), adder(10)(2)], [3, 12])
---
def f(n):
    return g(n)
def g(n):
    return f(n - 1) if n else 0  ### function 'f' called recursively
f(0)
f(1)
---
def make():
    return lambda other: other(None) if other else 0  ### called recursively
make()(make())
---
def f(a, b, c):
    pass
f(1)  ### f() missing 2 required positional arguments: b, c
---
def f(*, name):
    pass
f()  ### f() missing 1 required keyword-only argument: name
---
def f(srcs = []):
    pass
f(src = [])  ### did you mean 'srcs'?
---
def f(a):
    pass
f(1, 2)  ### f() accepts no more than 1 positional argument but got 2
---
def f(a):
    pass
f(1, a = 2)  ### f() got multiple values for parameter 'a'
---
dict(a = 1, **{"a": 2})  ### multiple values for keyword argument 'a'
---
dict(**{1: 2})  ### keywords must be strings, not int
---
dict(**[])  ### argument after ** must be a dict, not list
---
max(*"abc")  ### argument after * must be an iterable, not string
---
"f"()  ### 'string' object is not callable
---
len(x = [])  ### positional-only parameter 'x'
---
"a".split(1)  ### in call to split(), parameter 'sep' got value of type 'int', want 'string'
---
range(True)  ### got value of type 'bool', want 'int'
---
fail("no", 1, [""], sep = "-")  ### no-1-[""]
---
def f():
    seen = []
    for i in range(2147483647):
        if i == 1:
            continue
        elif i == 3:
            break
        seen.append(i)
    return seen
assert_eq(f(), [0, 2])
---
def f():
    slots = [0, {}]
    (a, [b, slots[0]]), slots[1]["k"] = (1, (2, 3)), 4
    slots[0] += 10
    alias = slots
    slots += [a + b]
    return alias
assert_eq(f(), [13, {"k": 4}, 3])
---
calls = []
def key():
    calls.append(1)
    return 0
x = [1]
x[key()] += 1
assert_eq([x, calls], [[2], [1]])
---
a, b = "ab"  ### type 'string' is not iterable
---
a, b = 1, 2, 3  ### too many values to unpack (got 3, want 2)
---
x = [a for a, b in [(1,)]]  ### too few values to unpack (got 1, want 2)
---
def f():
    for c in "abc":  ### call .elems()
        pass
f()
---
def f(items):
    for x in items:
        for y in items:
            break
        items.append(x)  ### temporarily immutable
f([1])
---
def first(items):
    for x in items:
        return x
items = [1]
first(items)
any(items)
items.append(2)
---
d = {1: 2}
x = [d.pop(k) for k in d]  ### temporarily immutable
