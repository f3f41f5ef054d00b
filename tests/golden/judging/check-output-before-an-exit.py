import sys

import gadget


def main():
    print("mean", gadget.mean([3, 3]))
    return 0


sys.exit(main())
