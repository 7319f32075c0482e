filegroup(
    name = "corpus",
    srcs = glob(["*.txt"]),
    visibility = ["//app:__pkg__"],
)
