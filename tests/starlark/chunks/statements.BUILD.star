x = [1]
x += [2]
load("//:lib.bzl", "double")
x = double(x)
assert_eq(x, [1, 2, 1, 2])
double = 2
[assert_eq(y, 1) for y in [1]]
---
def f():  ### functions may not be defined in BUILD files
    pass
---
f = lambda: 1  ### functions may not be defined in BUILD files
---
for x in []:  ### 'for' statements are not allowed in BUILD files
    pass
---
if True:  ### use select()
    pass
---
dict(**{})  ### **kwargs arguments are not allowed in BUILD files
---
dict(*[])  ### *args arguments are not allowed in BUILD files
---
dict(
    name = "x",
),  ### remove the comma
