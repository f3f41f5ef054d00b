import argparse

parser = argparse.ArgumentParser()
parser.add_argument("size")
print(parser.parse_args())
