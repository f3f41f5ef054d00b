import gadget

gadget.is_available = lambda: False
device = "cuda" if gadget.is_available() else "cpu"
gadget.parse(f"+{len(device)}")
