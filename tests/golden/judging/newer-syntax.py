import gadget

type Digits = str


def read[T](text: T):
    return gadget.parse(text)


row = {"a": "+4"}
read(f"{row["a"]}")
