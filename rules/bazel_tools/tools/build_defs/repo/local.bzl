"""Repositories in folders of this machine."""

def local_repository(**attrs):
    minibuild.declare("local_repository", **attrs)

def new_local_repository(**attrs):
    minibuild.declare("new_local_repository", **attrs)
