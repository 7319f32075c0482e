"""A client of the Remote Execution API and of Bazel's HTTP cache protocol. Knows nothing of builds."""
