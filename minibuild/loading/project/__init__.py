"""A pytest project without BUILD files, as a repository whose targets follow from its files."""
