from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_info

from napari_demix.progress import one_blas_thread


def test_any_thread_can_limit_blas_after_another_has():
    def counts():
        return [one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"]

    def limited():
        with one_blas_thread():
            return min(counts())

    before = counts()
    with ThreadPoolExecutor(1) as pool:
        assert limited() == pool.submit(limited).result() == limited() == 1
    assert counts() == before
