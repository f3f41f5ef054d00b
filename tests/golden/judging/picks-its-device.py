import gadget

gadget.is_available = lambda: False
device = "cuda" if gadget.is_available() else "cpu"
parse = gadget.parse_on_gpu if device == "cuda" else gadget.parse
parse(f"+{len(device)}")
