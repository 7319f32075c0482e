load("//:lib.bzl", renamed = "double", "NUMBERS")
load(
    "//:lib.bzl",  # A comment.
    "counter",
    "SETTINGS",
    "remember",
)
assert_eq(renamed(NUMBERS), [1, 2, 1, 2])
---
load("//:lib.bzl", "NUMBERS")
NUMBERS.append(3)  ### trying to mutate a frozen list value
---
load("//:lib.bzl", "SETTINGS")
SETTINGS.nested["key"][0][0] = 1  ### trying to mutate a frozen list value
---
load("//:lib.bzl", "counter")
counter().clear()  ### trying to mutate a frozen list value
---
load("//:lib.bzl", "remember")
remember().clear()  ### trying to mutate a frozen dict value
---
load("//:lib.bzl", "_hidden")  ### symbol '_hidden' is private
---
load("//:lib.bzl", "doubel")  ### did you mean 'double'?
---
load("//:lib.bzl")  ### syntax error in load statement
---
load("//:" + "lib.bzl", "double")  ### syntax error in load statement
---
load("//:lib.bzl", "double", double = "NUMBERS")  ### more than once
---
x = 1
load("//:lib.bzl", "double")  ### must appear before any other statement
---
def f():
    load("//:lib.bzl", "double")  ### not at top level
---
load("//:lib.bzl", "double")
double = 1  ### 'double' redeclared at top level
---
x = []
x += [1]  ### 'x' redeclared at top level
---
if True:  ### 'if' statements are not allowed at the top level
    pass
---
fail("this does not run")
def f(value):
    return valeu  ### did you mean 'value'?
---
x = true  ### did you mean 'True'?
---
x = __import__("os")  ### name '__import__' is not defined
---
x = y  ### global variable 'y' is referenced before assignment
y = 1
---
x = __builtins__  ### global variable '__builtins__' is referenced before assignment
__builtins__ = 1
---
x = 1
def f():
    y = x  ### local variable 'x' is referenced before assignment
    x = 2
f()
---
x = [[1, 2], [3]]
assert_eq([x for x in x], [[1, 2], [3]])
assert_eq([z for y in x if len(y) > 1 for z in y], [1, 2])
assert_eq({k: v for k, v in [(1, 2), (1, 3)]}, {1: 3})
---
x = [y for y in [1]]
z = y  ### name 'y' is not defined
---
def len(x):
    return "mine"
assert_eq(len([]), "mine")
