import gadget

print(gadget.lookup(7))
