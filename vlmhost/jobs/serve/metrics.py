"""What /metrics tells Prometheus."""

from collections.abc import Iterator
from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from vlmhost.base.errors import DeviceError
from vlmhost.library.answer import Answer
from vlmhost.library.device_pool import DevicePool

# Seconds: from a follow-up on a computer to a split picture behind a queue on a slow phone.
_BUCKETS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 50, 100, 250)


class Metrics:
    def __init__(self, pool: DevicePool) -> None:
        self._registry = registry = CollectorRegistry()

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"vlmhost_{name}", meaning, labels, registry=registry)

        queue = Gauge("vlmhost_queue_requests", "Requests that run or wait.", registry=registry)
        queue.set_function(lambda: pool.load)
        self._requests = counter("requests", "Requests for answers, by how they ended.", "status")
        self._prompt = counter("prompt_tokens", "Tokens in the prompts of finished answers.")
        self._cached = counter("cached_tokens", "Those of them that were not computed again.")
        self._output = counter("output_tokens", "Tokens in finished answers, with their thoughts.")
        self._first_token = Histogram(
            "vlmhost_time_to_first_token_seconds",
            "From joining the queue to the first token of the answer.",
            buckets=_BUCKETS,
            registry=registry,
        )
        registry.register(_Devices(pool))

    def first_token(self, seconds: float) -> None:
        self._first_token.observe(seconds)

    def answered(self, answer: Answer) -> None:
        self._prompt.inc(answer.prompt_tokens)
        self._cached.inc(answer.cached_tokens)
        self._output.inc(len(answer.token_ids) + answer.thinking_tokens)

    def ended(self, status: int) -> None:
        self._requests.labels(status).inc()

    def page(self, accept: str) -> tuple[bytes, str]:
        """With its media type. This asks the devices, which can take seconds."""
        encode, media_type = choose_encoder(accept)
        return encode(self._registry), media_type


class _Devices(Collector):
    """A temperature is absent while its device gives none, where a gauge would keep the last."""

    def __init__(self, pool: DevicePool) -> None:
        self._pool = pool

    def collect(self) -> Iterator[Metric]:
        def gauge(name: str, meaning: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"vlmhost_device_{name}", meaning, labels=["device"])

        up = gauge("up", "0 while the device is left out after a failure.")
        running = gauge("requests", "Requests that run on the device.")
        celsius = gauge("temperature_celsius", "The battery's temperature.")
        answers = CounterMetricFamily(
            "vlmhost_device_answers", "Answers that ended without an error.", labels=["device"]
        )
        for each in self._pool.status():
            name = [each.device.name]
            up.add_metric(name, each.is_up)
            running.add_metric(name, each.running)
            answers.add_metric(name, each.finished)
            with suppress(DeviceError):
                if each.is_up and (degrees := each.device.temperature()) is not None:
                    celsius.add_metric(name, degrees)
        yield from (family for family in (up, running, answers, celsius) if family.samples)
