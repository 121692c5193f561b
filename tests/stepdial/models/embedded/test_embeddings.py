import numpy as np

from stepdial import embeddings


def test_the_real_model_groups_questions_by_topic_whatever_their_length():
    texts = [
        "A train covers 120 km in 2 hours. How fast is the train?",
        "How many cookies did the baker bake?",
        "What is the speed of the train?",
        "A baker bakes 12 cookies and 3 cakes. " * 80 + "\ud800",
    ]
    vectors = embeddings.embed(texts)
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert np.allclose(embeddings.embed(texts[1:2]), vectors[1], atol=1e-5)
    assert embeddings.clusters(vectors, 2, seed=0) == [[0, 2], [1, 3]]
