# The region library.
