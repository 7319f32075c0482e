"""Repositories that are cloned."""

def git_repository(**attrs):
    minibuild.declare("git_repository", **attrs)

def new_git_repository(**attrs):
    minibuild.declare("new_git_repository", **attrs)
