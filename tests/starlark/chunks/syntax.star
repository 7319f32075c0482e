"""A docstring."""
"""And another, which is no concatenation."""
assert_eq("a\tb\101\
c", "a	bAc")
assert_eq(r"\d\"", "\\d\\\"")
assert_eq('''it's "#"''', "it's \"#\"")  # it's a comment
assert_eq([0x1F, 0o17, 0b11, 1e3, .5], [31, 15, 3, 1000.0, 0.5])
assert_eq("a" if"b"in"abc"else"c", "a")
x = [
	"a tab inside brackets",
]
y = 1; z = 2
---
async = 1
def await(async = 2):
    return async
assert_eq([async, await(), await(async = 3), struct(await = 4).await], [1, 2, 3, 4])
assert_eq(dict(None = 1, True = 2), {"None": 1, "True": 2})
assert_eq(struct(None = 1).None, 1)
match = "case"
---
__builtins__ = {}
__name__ = "mine"
def __f__(__x):
    return __x + __name__
assert_eq(__f__("all "), "all mine")
---
x = [
    "a"  # A comment does not hide it.
    "b",  ### implicit string concatenation
]
---
x = "a" 'b'  ### implicit string concatenation
---
x = "\d"  ### invalid escape sequence: \d
---
x = """
\x41"""  ### invalid escape sequence: \x
---
x = "\400"  ### out of range
---
x = "never closed  ### unclosed string literal
---
x = f"{1}"  ### no f-strings
---
x = b"a"  ### no string prefix 'b'
---
x = “a”  ### replace curly quotes
---
x = "a”  ### replace curly quotes
---
def f():
	pass  ### tab characters are not allowed
---
x = 1_000  ### no literal like 1_000
---
x = 1j  ### no literal like 1j
---
x = ...  ### no literal like ...
---
x = 012  ### syntax error
---
x = 1,  ### trailing comma
---
x = (1  ### was never closed
---
print "hello"  ### print is a function
---
x = dict(class = 1)  ### 'class' is a reserved word
---
import os  ### no 'import' statement
---
class A:  ### no classes
    pass
---
def f():
    while True:  ### no 'while' loop
        pass
---
def f():
    assert 1  ### call fail(...)
---
def f(x: int):  ### no type annotations
    pass
---
def f(x, /):  ### no positional-only
    pass
---
@len  ### no decorators
def f():
    pass
---
def f():
    for x in []:  ### no 'else' after a for loop
        pass
    else:
        pass
---
def f():
    break  ### 'break' outside loop
---
return 1  ### 'return' outside function
---
x = 1 is None  ### no 'is' operator
---
x = 2 ** 3  ### no '**' operator
---
x = 1 < 2 < 3  ### no chained comparisons
---
x = y = 1  ### no chained assignments
---
x = {1, 2}  ### no set literals
---
x = any(y for y in [])  ### no generator expressions
---
x = [*[1]]  ### join lists with +
---
x = {**{}}  ### join dicts with |
---
x = [1]
x[:] = []  ### cannot assign to a slice
---
dict(a = 1,
     a = 2)  ### duplicate keyword argument: a
---
dict(*[], a = 1)  ### may not follow *args
---
dict(**{}, a = 1)  ### no argument may follow **kwargs
---
def f(a, a):  ### duplicate parameter: a
    pass
