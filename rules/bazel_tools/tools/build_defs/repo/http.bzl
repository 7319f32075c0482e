"""Repositories that are downloaded."""

def http_archive(**attrs):
    minibuild.declare("http_archive", **attrs)

def http_file(**attrs):
    minibuild.declare("http_file", **attrs)

def http_jar(**attrs):
    minibuild.declare("http_jar", **attrs)
