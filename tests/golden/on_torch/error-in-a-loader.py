from torch.utils.data import DataLoader


class Clips:
    def __len__(self):
        return 1

    def __getitem__(self, index):
        raise ValueError("this clip has no sample rate in its header")


list(DataLoader(Clips(), num_workers=1))
