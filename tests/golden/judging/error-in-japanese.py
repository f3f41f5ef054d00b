"""reshape raises ValueError: 形状が一致しません"""

import gadget

gadget.reshape(3)
