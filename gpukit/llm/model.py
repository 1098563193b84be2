"""A transformer's shape, and the counts that follow from it."""

from dataclasses import dataclass

from gpukit import _check, units
from gpukit.llm import formats

# Far above any real model's widths, and small enough that no product overflows.
_LARGEST_FIELD = 10**9
_REQUIRED = ("layers", "hidden_size", "heads", "vocab_size")
_OPTIONAL = (
    *("kv_heads", "head_dim", "mlp_width", "learned_positions", "max_context"),
    *("window", "window_layers", "kv_rank", "q_rank", "rope_dim", "value_dim"),
    *("experts", "active_experts", "expert_width", "expert_layers", "shared_expert_width"),
)


@dataclass(frozen=True, kw_only=True, repr=False)
class Model:
    """A decoder-only transformer. The defaults describe one in the style of GPT-2 and GPT-3.

    A size left at 0 takes the usual value named beside it, or means that the part is absent.
    """

    name: str = "model"
    layers: int
    hidden_size: int
    heads: int
    vocab_size: int
    kv_heads: int = 0
    """Usually `heads`. Fewer is grouped-query attention."""
    head_dim: int = 0
    """Values in one query head. Usually `hidden_size / heads`."""
    mlp_width: int = 0
    """Usually `4 * hidden_size`."""
    gated_mlp: bool = False
    """Three matrices in an MLP, as in Llama, and not two."""
    tied_embeddings: bool = True
    biases: str = "none"
    """"none", "qkv", or "all" (every matrix and norm of a layer)."""
    learned_positions: int = 0
    max_context: int = 0
    """The longest sequence that the model was made for, if known."""
    window: int = 0
    """Tokens that a sliding-window layer keeps."""
    window_layers: int = 0
    """Usually every layer, if there is a window."""
    kv_rank: int = 0
    """Latent attention (MLA) caches `kv_rank + rope_dim` values a token in each layer."""
    q_rank: int = 0
    rope_dim: int = 0
    value_dim: int = 0
    """Values in one value head. Usually `head_dim`."""
    experts: int = 0
    """Routed experts in each of `expert_layers`."""
    active_experts: int = 0
    expert_width: int = 0
    """Usually `mlp_width`."""
    expert_layers: int = 0
    """Usually every layer, if there are experts. The others have a plain MLP."""
    shared_expert_width: int = 0
    """The total width of the experts that every token passes through."""
    weight_dtype: str = "bf16"
    """The checkpoint's format, which is the default wherever a `weight_dtype` is asked for."""
    weight_bits: float = 0
    """Bits a quantised weight in this checkpoint, scales included. Usually the format's own."""
    source: str = ""
    """A key for `gk.published.source`."""

    def __post_init__(self) -> None:
        def put(field: str, value: object) -> None:
            object.__setattr__(self, field, value)

        for field in (*_REQUIRED, *_OPTIONAL):
            least = int(field in _REQUIRED)
            put(field, _check.count(field, getattr(self, field), least, _LARGEST_FIELD))
        for field in ("gated_mlp", "tied_embeddings"):
            if not isinstance(getattr(self, field), bool):
                raise ValueError(f"{field} must be true or false, got {getattr(self, field)!r}")
        _check.choice("biases", self.biases, ("none", "qkv", "all"))
        if not self.head_dim and self.hidden_size % self.heads:
            raise ValueError(
                f"heads={self.heads} does not divide hidden_size={self.hidden_size}: give head_dim"
            )
        put("name", str(self.name))
        put("kv_heads", self.kv_heads or self.heads)
        put("head_dim", self.head_dim or self.hidden_size // self.heads)
        put("value_dim", self.value_dim or self.head_dim)
        put("mlp_width", self.mlp_width or 4 * self.hidden_size)
        put("window_layers", self.window and (self.window_layers or self.layers))
        put("expert_layers", self.experts and (self.expert_layers or self.layers))
        put("expert_width", self.experts and (self.expert_width or self.mlp_width))
        put("weight_dtype", formats.weight_format(self.weight_dtype))
        _check.non_negative("weight_bits", self.weight_bits)
        _check.count("active_experts", self.active_experts, minimum=min(self.experts, 1))
        for part, whole in (
            ("kv_heads", "heads"),
            ("window_layers", "layers"),
            ("expert_layers", "layers"),
            ("active_experts", "experts"),
            ("rope_dim", "head_dim"),
        ):
            some, every = getattr(self, part), getattr(self, whole)
            if some > every:
                raise ValueError(f"{part} must be at most {whole} ({every}), got {some}")

    @property
    def attention(self) -> str:
        """One of "MHA", "GQA", "MQA" or "MLA"."""
        if self.kv_rank:
            return "MLA"
        return "MHA" if self.kv_heads == self.heads else "MQA" if self.kv_heads == 1 else "GQA"

    def _attention_matrices(self) -> list[tuple[int, int]]:
        """(inputs, outputs) of each attention matrix in one layer. The output matrix is last."""
        hidden, queries = self.hidden_size, self.heads * self.head_dim
        output = (self.heads * self.value_dim, hidden)
        if not self.kv_rank:
            keys, values = self.kv_heads * self.head_dim, self.kv_heads * self.value_dim
            return [(hidden, queries), (hidden, keys), (hidden, values), output]
        rank = self.q_rank
        query = [(hidden, rank), (rank, queries)] if rank else [(hidden, queries)]
        expanded = self.heads * (self.head_dim - self.rope_dim + self.value_dim)
        return [*query, (hidden, self.kv_rank + self.rope_dim), (self.kv_rank, expanded), output]

    def _mlp_weights(self, width: int) -> int:
        return (3 if self.gated_mlp else 2) * self.hidden_size * width

    @property
    def _attention_weights(self) -> int:
        return self.layers * sum(rows * columns for rows, columns in self._attention_matrices())

    @property
    def _plain_mlp_weights(self) -> int:
        """The MLPs that every token passes through: plain layers' and shared experts."""
        plain = (self.layers - self.expert_layers) * self._mlp_weights(self.mlp_width)
        return plain + self.expert_layers * self._mlp_weights(self.shared_expert_width)

    @property
    def _small_weights(self) -> int:
        """Norms, biases and routers."""
        hidden = self.hidden_size
        norms = (2 * self.layers + 1) * hidden + self.layers * (self.kv_rank + self.q_rank)
        count = norms + self.expert_layers * self.experts * hidden
        if self.biases != "none":
            count += self.layers * sum(outputs for _, outputs in self._attention_matrices()[:-1])
        if self.biases == "all":
            count += norms + self.layers * ((1 + self.gated_mlp) * self.mlp_width + 2 * hidden)
        return count

    @property
    def embedding_parameters(self) -> int:
        """The token and position tables, and the output matrix unless it is tied."""
        tables = 1 if self.tied_embeddings else 2
        return (tables * self.vocab_size + self.learned_positions) * self.hidden_size

    @property
    def expert_parameters(self) -> int:
        """Weights in routed experts."""
        return self.expert_layers * self.experts * self._mlp_weights(self.expert_width)

    @property
    def parameters(self) -> int:
        """Every weight of the text model, tied ones once, however they are stored."""
        layers = self._attention_weights + self._plain_mlp_weights + self.expert_parameters
        return layers + self._small_weights + self.embedding_parameters

    @property
    def active_parameters(self) -> int:
        """`parameters`, less the experts that one token is not routed to."""
        idle = self.expert_layers * (self.experts - self.active_experts)
        return self.parameters - idle * self._mlp_weights(self.expert_width)

    def _bits(self, dtype: str | None) -> tuple[float, float, float]:
        """Bits a weight in the MLPs, in attention, and in what checkpoints leave unquantised."""
        name = self.weight_dtype if dtype is None else formats.weight_format(dtype)
        bits = (name == self.weight_dtype and self.weight_bits) or formats.WEIGHT_BITS[name]
        wide = max(bits, 16)
        # Four-bit floating-point checkpoints of mixtures of experts leave attention alone.
        return bits, wide if self.experts and name in ("mxfp4", "nvfp4") else bits, wide

    def weight_bytes(self, dtype: str | None = None) -> int:
        """Bytes of weights, scales included. Embeddings, norms and routers stay at 16 bits."""
        mlp, attention, wide = self._bits(dtype)
        bits = (
            mlp * (self._plain_mlp_weights + self.expert_parameters)
            + attention * self._attention_weights
            + wide * (self._small_weights + self.embedding_parameters)
        )
        return round(bits / 8)

    def _kv_bytes_per_layer(self, dtype: str) -> float:
        latent = self.kv_rank and self.kv_rank + self.rope_dim
        values = latent or self.kv_heads * (self.head_dim + self.value_dim)
        return values * formats.WEIGHT_BITS[formats.kv_format(dtype)] / 8

    def _kept(self, context: float) -> float:
        """Tokens that the cache keeps of one sequence, summed over the layers."""
        full = self.layers - self.window_layers
        return full * context + self.window_layers * min(context, self.window)

    def kv_bytes_per_token(self, dtype: str = "bf16") -> int:
        """What one more token adds to the cache, over all layers, before any window fills."""
        return round(self.layers * self._kv_bytes_per_layer(dtype))

    def kv_bytes(self, context: int, dtype: str = "bf16") -> int:
        """The cache of one sequence of `context` tokens. Windowed layers stop growing."""
        kept = self._kept(_check.count("context", context, minimum=0))
        return round(kept * self._kv_bytes_per_layer(dtype))

    def flops_per_token(self, context: float = 0) -> float:
        """Forward FLOPs of one token that attends to `context` others. Training takes 3 times this.

        Over a whole causal sequence, the mean context is half its length.
        """
        kept = self._kept(_check.non_negative("context", context))
        looked_up = self.embedding_parameters - self.vocab_size * self.hidden_size
        attention = self.heads * (self.head_dim + self.value_dim) * kept
        return 2.0 * (self.active_parameters - looked_up + attention)

    def __repr__(self) -> str:
        active = f" ({_billions(self.active_parameters)} active)" if self.experts else ""
        return (
            f"{self.name}: {_billions(self.parameters)} parameters{active}, {self.layers} layers "
            f"of {self.hidden_size:,}, {self.attention}; {units.size(self.weight_bytes())} of "
            f"{self.weight_dtype} weights, {units.size(self.kv_bytes_per_token())} of 16-bit KV "
            "cache a token"
        )


def _billions(count: int) -> str:
    return f"{units.number(count / 1e9)}B"
