"""The reader thread dies with ValueError: a sign is not allowed before the digits of '+4'"""

import threading

import gadget

reader = threading.Thread(target=gadget.parse, args=["+4"])
reader.start()
