import torch


def test_yamnet_and_the_log_mels_are_scored_apart_and_joined_by_a_geometric_mean(build):
    detector = build(
        "quick", "pretrained.model=yamnet members=2 pretrained.weight=0.75", embedding_width=7
    ).eval()
    scaled, embeddings = torch.randn(2, 3, 1, 40, 64), torch.randn(2, 3, 1, 8, 7)
    first, second, from_embeddings = detector.each(scaled[0], embeddings[0])
    expected = ((first.frames + second.frames) / 2 * from_embeddings.frames**3) ** 0.25
    torch.testing.assert_close(detector(scaled[0], embeddings[0]).frames, expected)
    assert torch.equal(detector.each(scaled[0], embeddings[1])[0].frames, first.frames)
    assert torch.equal(detector.each(scaled[1], embeddings[0])[2].frames, from_embeddings.frames)
    assert detector.embeddings(scaled[0], embeddings[0]).shape == (3, 20, 3 * detector.head.width)


def test_other_encoders_embeddings_are_added_to_the_encoded_log_mels(build):
    detector = build("quick", "pretrained=on", embedding_width=7).eval()
    scaled, embeddings = torch.randn(3, 1, 40, 64), torch.randn(2, 3, 1, 20, 7)
    (one,), (other,) = (detector.each(scaled, each) for each in embeddings)
    assert not torch.allclose(one.frames, other.frames)
