import gadget

breakpoint()
print(gadget.total([1]))
