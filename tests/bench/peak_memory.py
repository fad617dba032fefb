"""Usage: peak_memory.py FOLDER COMMAND...

Runs the command, and leaves its peak resident bytes in a new file in the folder. A launcher starts one for
each rank, since it cannot see the memory of ranks on other hosts.
"""

import resource
import subprocess
import sys
import tempfile

if __name__ == "__main__":
    status = subprocess.call(sys.argv[2:], close_fds=False)
    with tempfile.NamedTemporaryFile("w", prefix="peak-", dir=sys.argv[1], delete=False) as file:
        print(1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=file)
    sys.exit(status if status >= 0 else 128 - status)
