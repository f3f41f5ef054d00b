from concurrent.futures import ProcessPoolExecutor

import gadget

if __name__ == "__main__":
    with ProcessPoolExecutor(1) as pool:
        print(list(pool.map(gadget.parse, ["1", "+4"])))
