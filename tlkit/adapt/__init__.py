"""The ideas that adaptation methods share. Every module here is public."""
