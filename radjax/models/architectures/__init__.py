"""The registered networks, one in each file. `model(features, train=...)` returns logits."""

from radjax.models.architectures import (  # noqa: F401
    alexnet,
    cldnn,
    cnn_lstm,
    cnn_normal,
    cnn_transformer,
    dnn,
    efficientnet,
    googlenet,
    lattice,
    lstm2,
    mcformer,
    mcldnn,
    moment_net,
    multi_view,
    pet_cgdnn,
    pooled_views,
    resnet,
    skcnn,
    vit,
)
