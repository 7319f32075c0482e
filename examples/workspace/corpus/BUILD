filegroup(
    name = "corpus",
    srcs = glob(["*.txt"]),
    visibility = [
        "//app:__pkg__",
        "//search/similarity:__pkg__",
    ],
)
