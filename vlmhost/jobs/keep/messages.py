"""What is said between a keeper and its callers."""

# A connection begins with one of these. Only RUN is private to one version of vlmhost: the other
# two are answered with JSON, and must go on working between versions.
RUN, STATUS, STOP = b"r", b"?", b"x"

# To RUN, the keeper replies with one byte at a time.
WAIT = b"w"  # another caller is being served; this comes again and again
TURN = b"t"  # send the request
STARTED = b"s"
DONE = b"d"  # the exit status follows
ALONE = b"a"  # nothing has been done: run the command yourself
LATER = b"l"  # nothing has been done: come back when there is something on your standard input

INTERRUPT = b"i"  # from the caller, at any time after its request

TIMEOUT = 20.0  # seconds of silence after which a keeper counts as frozen
