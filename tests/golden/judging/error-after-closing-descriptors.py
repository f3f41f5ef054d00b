import os

import gadget

os.closerange(3, 100)
gadget.parse("+4")
