"""The sizes past which a request is refused."""

BODY_BYTES = 32 * 2**20
BODY_BRACKETS = 2_500_000  # each can take a hundred bytes once parsed
PARAMETERS = 1_000
VALUES = 10_000
ASK_COUNT = 1_536
TRIALS = 1_000_000
HYPERCUBE = 10_000  # settings in one Latin hypercube
ADDITIVE_PARAMETERS = 256
CONDITION = 20  # parameters that one depends on, directly or not
FIDELITY_RATIO = 10**9  # of high to low
PAGE = 10_000
PREDICT_POINTS = 100_000
METADATA_BYTES = 64 * 2**10
METADATA_DEPTH = 16
OUTCOMES = 1_000
REVISIONS = 1_000
LEASE_SECONDS = 10**9
ATTEMPTS = 4  # at one setting whose leases keep running out
NAME_LENGTH = 200
NOTE_LENGTH = 10_000
INTEGER = 2**53  # beyond it, JSON readers lose digits
