load("@com_google_protobuf//:well_known.bzl", "well_known_libraries")

well_known_libraries()
