# -*- coding: cp1251 -*-
print("тензор")
