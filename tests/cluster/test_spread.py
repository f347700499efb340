import os

from napari_demix.cluster import spread
from napari_demix.progress import silent


def test_work_is_done_elsewhere_and_comes_back_in_order(cluster):
    found = list(spread(lambda k: (k, os.getpid()), range(9), "Counting", silent))
    assert [k for k, _ in found] == list(range(9))
    assert os.getpid() not in {pid for _, pid in found}
