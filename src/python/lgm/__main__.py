"""`python -m lgm` is no command, but says how to get one."""

import sys

sys.exit("The lgm command needs MPI. With that installed, run this in lgm's repository: LGM_MPI=ON pip install .")
