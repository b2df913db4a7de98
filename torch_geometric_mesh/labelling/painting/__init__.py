"""A painting job: its journal, its files, and the server and scripts of its page."""
