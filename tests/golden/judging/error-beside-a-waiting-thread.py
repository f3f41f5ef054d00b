import threading

import gadget

done = threading.Event()
threading.Thread(target=done.wait).start()
gadget.parse("+4")
done.set()
