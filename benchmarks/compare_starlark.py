"""Random Starlark functions, from a typed grammar that now and then takes a value of the wrong type."""

from __future__ import annotations

import re
from random import Random

_WRONG_TYPE = 0.05
_HOLE = re.compile(r"\$(\w+)")


def _forms(text: str) -> list[str]:
    return re.split(r"\s+;\s+|\n\s*", text.strip())


# `$kind` is a hole for a form of that kind. Strings are ASCII, since Bazel's are bytes and minibuild's are not.
_LEAVES = {
    "int": r"""0 ; 1 ; 2 ; 3 ; -1 ; -2 ; 7 ; -10 ; 255 ; 0x1F ; 0o17 ; 2147483647 ; -2147483648 ; 2147483648
        9007199254740993 ; 9223372036854775807 ; -9223372036854775808 ; 100000000000000000000""",
    "small": "0 ; 0 ; 1 ; 1 ; 2 ; 3 ; 5 ; 20 ; -1 ; -1 ; -2 ; -3 ; -20",
    "float": """0.0 ; -0.0 ; 1.0 ; 1.5 ; -2.5 ; .1 ; 0.5 ; 3. ; 1e-4 ; 1e-5 ; 1e15 ; 1e16 ; 1e17 ; 1e100 ; 1e308
        123456.789 ; 0.0000005 ; 9007199254740992.0 ; float("nan") ; float("inf") ; float("-inf")""",
    "str": r'''"" ; "" ; "a" ; "a" ; "b" ; "aa" ; "ab" ; "," ; " " ; "banana" ; "a,b,,c" ; "Hello World" ; "aaa"
        " a b " ; "hELLO wORLD" ; "x1y 2z" ; "A" ; "AB1" ; "12" ; "it's" ; 'q"q' ; "a\nb\r\nc\r" ; "\n" ; "\t x\n"
        "a\\b" ; r"\d\"" ; "\0" ; "\34" ; "\a\b" ; "\f\v" ; "a_b-c" ; """t"q""" ; "<&>" ; "a/b.py"''',
    "bool": "True ; False",
    "list": '[] ; [1] ; [1, 2, 3] ; [3, 1, 2, 1] ; ["b", "a", ""] ; [1, 1.0, True] ; [[1], [0, 2]] ; [None, "a"]',
    "strs": '[] ; ["a"] ; ["b", "a", "b"] ; ("a", "ba")',
    "tuple": '() ; (1,) ; (1, 2) ; ("a", "b") ; (1, "a", None) ; ((1, 2), (3, 4))',
    "dict": '{} ; {"a": 1} ; {"b": 2, "a": [1]} ; {1: "a", 2: "b"} ; {True: 1, 1: 2} ; {(1, 2): None}',
    "range": "range(0) ; range(3) ; range(1, 10, 3) ; range(5, -5, -2)",
    "depset": 'depset() ; depset([1, 2]) ; depset([3, 2], order = $order) ; depset(["a"])',
    "struct": 'struct() ; struct(a = 1) ; struct(b = "x", a = [1]) ; struct(c = struct(a = 1.5))',
    "label": "Label($label_text)",
    "none": "None",
    "function": "len ; str ; repr ; bool ; type ; abs ; (lambda x: x) ; (lambda x: -x) ; (lambda x: 0) ; 'a'.count",
    "order": '"default" ; "default" ; "postorder" ; "preorder" ; "topological"',
    "label_text": r'''"//a:b" ; "//a" ; "//a/b" ; ":b" ; "b" ; "b/c" ; "//:b" ; "@//a:b" ; "@@//a" ; "//a:b/c.py"
        "@bazel_tools//a:b" ; "@@bazel_tools//a" ; "@bazel_tools" ; "//" ; "" ; ":" ; "//a:" ; "a:b" ; "//a:b:c"
        "//a/:b" ; "//a//b" ; "//a:b/" ; "//a:../b" ; "//a:./b" ; "//a:." ; "//a:b/." ; "//a:.." ; "//a/...:b" ; "@"
        "//a b:c d" ; "//a+b:c=d,e~" ; "//a:b\\c" ; "/a" ; "//a/./b" ; "//.a:.b" ; "//a/....:b" ; "..." ; "//a:..."
        "//a:all" ; "//a:*" ; "@a b//c" ; "@.//a" ; "//visibility:public" ; "//a:b\t" ; "//a:@b" ; "@//" ; "a/..."''',
    "number_text": r'''"0" ; "12" ; "-7" ; "+7" ; "007" ; "00" ; "0x1f" ; "-0X1F" ; "0o17" ; "0b11" ; "z" ; "" ; " 1"
        "1_0" ; "1.5" ; ".5" ; "5." ; "1e3" ; "1e999" ; "nan" ; "-Inf" ; "infinity" ; "--1" ; "0x" ; "0x-1" ; "1f"''',
    "json_text": r"""'1' ; '-0' ; '01' ; '1.' ; '1.50' ; '1e2' ; '1E+2' ; '1e999' ; '-' ; '.5' ; 'null' ; 'true' ; ''
        'NaN' ; '"a"' ; '"\\u0041\\n\\/"' ; '"\\x"' ; '"a\nb"' ; '[]' ; '[ ]' ; '[1, [2, {}]]' ; '[1,]' ; '1 2' ; '['
        ' {"b": 1, "a": [null]} ' ; '{"a": 1, "a": 2}' ; '{1: 2}' ; '{"a"}' ; '100000000000000000000'""",
    "percent": '''"%s" ; "%s" ; "%r" ; "%d" ; "%i" ; "%o" ; "%x" ; "%X" ; "%e" ; "%E" ; "%f" ; "%F" ; "%g" ; "%G"
        "%c" ; "%%%s" ; "%" ; "%5d" ; "%.2f" ; "%(a)s" ; "a" ; "%s%"''',
    "braces": '''"{}" ; "{} {}" ; "{0}{1}{0}" ; "{1}" ; "{a}" ; "{a}{}" ; "{{}}" ; "{{{}}}" ; "{" ; "}" ; "{}{0}"
        "{!r}" ; "{0!s}" ; "{:3}" ; "{a.b}" ; "{0[0]}" ; "{ }" ; "{00}" ; "{-1}" ; "{+0}" ; "{{0}" ; "{a{}}" ; "x"''',
    "base": "0 ; 0 ; 2 ; 8 ; 10 ; 16 ; 36 ; 1 ; 37",
    "arithmetic": "+ ; - ; * ; // ; %",
    "bitwise": "& ; | ; ^",
    "comparison": "== ; != ; < ; <= ; > ; >=",
    "search": "find ; rfind ; index ; rindex ; count",
    "strip": "strip ; lstrip ; rstrip",
    "split": "split ; rsplit",
    "affix": "startswith ; endswith",
    "case": "lower ; upper ; title ; capitalize",
    "is": "isalnum ; isalpha ; isdigit ; islower ; isspace ; istitle ; isupper",
    "extreme": "min ; max",
    "field": '"a" ; "b" ; "append" ; "keys" ; "name" ; "to_list" ; "to_json" ; "elems" ; "__class__"',
}
_BRANCHES = {
    "int": """($int $arithmetic $int) ; ($int $bitwise $int) ; ($int << $small) ; ($int >> $small) ; (-$int) ; (~$int)
        (+$int) ; ($small $arithmetic $small $arithmetic $small) ; ($small $bitwise $small $bitwise $small + 1)
        len($sequence) ; len($str) ; abs($int) ; int($float) ; int($bool) ; int($number_text) ; hash($str)
        int($number_text, $base) ; int($number_text, base = $base) ; $str.$search($str) ; (1 << $int) ; (1 >> $int)
        $str.$search($str, $bound) ; $str.$search($str, $bound, $bound) ; $list.index($any) ; $range[$small]
        $list.index($small, $bound) ; $list.index($small, $bound, $bound) ; $list.index(1, start = $small)""",
    "float": """($float $arithmetic $number) ; ($number $arithmetic $float) ; ($number / $number) ; (-$float)
        float($number) ; float($number_text) ; float($bool) ; abs($float) ; float()""",
    "str": """($str + $str) ; ($str * $small) ; ($small * $str) ; $str[$small] ; $str[$slice] ; str($any) ; repr($any)
        type($any) ; ($percent % $any) ; ($percent % $number) ; ($percent % $number) ; ("%s-%r" % ($any, $any))
        $braces.format($any) ; $braces.format($any, $any, a = $any) ; $braces.format(*$list, **$dict) ; $str.$case()
        $str.$strip() ; $str.$strip($str) ; $str.$strip(None) ; $str.join($strs) ; $str.join($sequence)
        $str.replace($str, $str) ; $str.replace($str, $str, $bound) ; $str.removeprefix($str) ; $str.removesuffix($str)
        json.encode($any) ; json.encode_indent($any) ; json.encode_indent($any, prefix = $str, indent = $str)
        json.indent($json_text) ; proto.encode_text($struct) ; $struct.to_json() ; $struct.to_proto() ; $label.name
        $label.package ; $label.workspace_name ; $label.workspace_root ; $label.repo_name ; str($label)""",
    "bool": """($any $comparison $any) ; ($number $comparison $number) ; ($str $comparison $str) ; (not $any)
        ($list $comparison $list) ; ($tuple $comparison $tuple) ; ($bool $comparison $bool) ; ($dict == $dict)
        ($range == $range) ; ($struct == $struct) ; ($depset == $depset) ; ($label $comparison $label) ; bool($any)
        ($any in $sequence) ; ($number not in $sequence) ; ($str in $str) ; any($sequence) ; all($sequence) ; $str.$is()
        $str.$affix($str) ; $str.$affix($strs) ; $str.$affix($str, $bound) ; $str.$affix($str, $bound, $bound)
        hasattr($any, $field) ; (not $small == $small or $bool and $bool)""",
    "list": """[$any, $any] ; ($list + $list) ; ($list * $small) ; ($small * $list) ; $list[$slice] ; list($sequence)
        sorted($sequence) ; sorted($sequence, reverse = $bool) ; sorted($sequence, key = $function) ; $strs ; dir($any)
        sorted($sequence, $function) ; sorted([$number, $number, $number]) ; reversed($sequence) ; zip()
        enumerate($sequence) ; enumerate($sequence, $int) ; zip($sequence, $sequence) ; $dict.keys() ; $dict.values()
        $dict.items() ; $depset.to_list() ; [x for x in $sequence if x] ; [(y, x) for x, y in $sequence]
        [[x, y] for x in $sequence for y in $sequence if x != y] ; [$function(x) for x in $sequence]""",
    "strs": """[$str, $str] ; $str.$split($str) ; $str.$split($str, $bound) ; $str.$split() ; $str.splitlines()
        $str.splitlines($bool) ; list($str.elems()) ; $str.partition($str) ; $str.rpartition($str) ; $str.elems()
        $str.$split($str, maxsplit = $small)""",
    "tuple": "($any,) ; ($any, $any) ; ($tuple + $tuple) ; ($tuple * $small) ; $tuple[$slice] ; tuple($sequence)",
    "dict": """{$any: $any} ; {$number: 1, $number: 2} ; {$str: $any, $str: $any} ; ($dict | $dict) ; dict($sequence)
        dict($dict, a = $any) ; dict([($any, $any)]) ; dict(**$dict) ; {x: $any for x in $sequence}""",
    "range": "range($small) ; range($small, $small) ; range($small, $small, $small) ; $range[$slice]",
    "depset": """depset($sequence) ; depset([$any]) ; depset(direct = $list, order = $order)
        depset([$small, $small], transitive = [$depset, $depset], order = $order) ; depset(transitive = [$depset])""",
    "struct": "struct(a = $any) ; struct(b = $any, a = $any) ; ($struct + $struct) ; struct(**$dict)",
    "label": "Label($label) ; $label.relative($label_text) ; $label.same_package_label($label_text)",
    "any": """($any if $any else $any) ; ($any and $any) ; ($any or $any) ; $list[$small] ; $tuple[$small] ; $dict[$any]
        $dict.get($any) ; $dict.get($str, $any) ; $dict.get($str, default = $any) ; $extreme($sequence) ; $struct.a
        $extreme($number, $number) ; $extreme($sequence, key = $function) ; getattr($struct, $field)
        getattr($any, $field, $any) ; json.decode($json_text) ; json.decode($json_text, default = $any)
        json.decode(json.encode($any)) ; (lambda a, b = 2, *c, **d: (a, b, c, d))(*$sequence, **$dict)""",
}
_TYPES = ("int", "float", "str", "bool", "list", "tuple", "dict", "range", "depset", "struct", "label")
_UNIONS = {
    "any": (*(f"${kind}" for kind in _TYPES), "$none", "$small", "$str"),
    "number": ("$int", "$float", "$small"),
    "sequence": ("$list", "$list", "$tuple", "$dict", "$range", "$strs"),
    "bound": ("$small", "$small", "$small", "None", "$int"),
    "slice": ("$bound:", ":$bound", "$bound:$bound", "::$bound", "$bound:$bound:$bound"),
}
_CHANGES = {
    "list": """x.append($any) ; x.extend($sequence) ; x.insert($bound, $any) ; x.pop() ; x.pop($bound) ; x.clear()
        x.remove($small) ; x.extend(x)""",
    "dict": """x.pop($any) ; x.pop($str, $any) ; x.popitem() ; x.setdefault($any) ; x.setdefault($str, $any) ; x.clear()
        x.update($sequence) ; x.update($dict, a = $any) ; x.update(x) ; x.update()""",
}
_BODIES = [
    *(f"x = ${kind}\nreturn $change_{kind}, $change_{kind}, x" for kind in (*_CHANGES, *_CHANGES)),
    *(f"x = ${kind}\nfor _ in x:\n    $change_{kind}\nreturn x" for kind in _CHANGES),
    *(f"x = FROZEN_{kind.upper()}\nreturn $change_{kind}" for kind in _CHANGES),
    *(f"x = ${kind}\ny = x\nx += ${kind}\nreturn x, y" for kind in ("list", "tuple", "sequence", "str")),
    "x = $list\ny = x\nx *= $small\nreturn x, y",
    "x = $dict\ny = x\nx |= $dict\nreturn x, y",
    "x = [$number]\nx[0] $arithmetic= $number\nreturn x",
    "x = $int\nx $bitwise= $int\nreturn x",
    "x = $sequence\nx[$small] = $any\nreturn x",
    "x = $dict\nx[$any] = $any\nreturn x",
    "a, b = $sequence\nreturn b, a",
    "[a, (b, c)] = $any, $sequence\nreturn a, b, c",
    "if $any:\n    x = 1\nelif $any:\n    return None\nreturn x",
    "r = []\nfor x in $sequence:\n    if x == $small:\n        break\n"
    "    if not x:\n        continue\n    r += [x]\nreturn r",
    "def g(a, b = $any, *, c = 3):\n    return a, b, c\nreturn g(*$sequence, **$dict)",
    "x = $any\ng = lambda: x\nx = $any\nreturn g(), [h() for h in [lambda: y for y in $sequence]]",
    "return {struct(a = FROZEN_LIST): $any}",
    "return depset([($any, FROZEN_LIST)])",
]
_LEAF_FORMS = {kind: _forms(text) for kind, text in _LEAVES.items()}
_BRANCH_FORMS = {kind: _forms(text) for kind, text in _BRANCHES.items()}
FROZEN = 'FROZEN_LIST = [1, 2]\nFROZEN_DICT = {"a": 1}\n'
"""A .bzl file whose names the functions may use."""


def function_body(random: Random) -> str:
    if random.random() < 0.2:
        return _fill(random.choice(_BODIES), random, random.randint(0, 1))
    forms = [form for forms in _BRANCH_FORMS.values() for form in forms]
    return "return " + _fill(random.choice(forms), random, random.choice((0, 0, 1, 2)))


def _fill(form: str, random: Random, depth: int) -> str:
    return _HOLE.sub(lambda hole: _expression(hole[1], random, depth), form)


def _expression(kind: str, random: Random, depth: int) -> str:
    if kind.startswith("change_"):
        return _fill(random.choice(_forms(_CHANGES[kind.removeprefix("change_")])), random, depth)
    if kind in (*_TYPES, "small") and random.random() < _WRONG_TYPE:
        # Not an int: as a count of repeats, a large one would exhaust Bazel's memory.
        kind = random.choice([*_TYPES[1:], "none", "small"])
    if depth and kind in _BRANCH_FORMS and random.random() < 0.5:
        return _fill(random.choice(_BRANCH_FORMS[kind]), random, depth - 1)
    leaf = _fill(random.choice(_UNIONS.get(kind) or _LEAF_FORMS[kind]), random, depth)
    return f"({leaf})" if kind in ("int", "small", "float") and leaf.startswith("-") else leaf
