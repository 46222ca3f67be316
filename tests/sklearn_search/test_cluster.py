import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from sensitune.sklearn_search import GridSearchCV

distributed = pytest.importorskip("distributed")


@pytest.mark.filterwarnings("ignore")
def test_a_cluster_gives_the_local_scores_by_client_and_by_address():
    inputs, targets = make_classification(60, 5, random_state=0)
    local = GridSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": [0.01, 1, 100]}, cv=2)
    expected = clone(local).fit(inputs, targets).cv_results_["mean_test_score"]
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        by_client = clone(local.set_params(cluster=client))
        by_address = pickle.loads(pickle.dumps(by_client))
        assert (by_client.cluster, by_address.cluster) == (client, cluster.scheduler_address)
        for search in (by_client, by_address):
            with distributed.get_task_stream(client) as stream:
                search.fit(inputs, targets)
            assert stream.data
            np.testing.assert_array_equal(search.cv_results_["mean_test_score"], expected)
