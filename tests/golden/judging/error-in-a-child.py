import multiprocessing

import gadget

if __name__ == "__main__":
    child = multiprocessing.Process(target=gadget.parse, args=["+4"])
    child.start()
    child.join()
