"""From mqstore's message object to the plainer one of the Java tools."""

import base64

from support import body_of


def for_java(message):
    """Moves `msgId`, `tags` and `keys` into the properties, and encodes the body."""
    if "batch" in message:
        return {**message, "batch": [for_java({"topic": message["topic"], **member})
                                     for member in message["batch"]]}
    plain = {**message, "properties": dict(message.get("properties", {}))}
    for field, name in (("msgId", "UNIQ_KEY"), ("tags", "TAGS"), ("keys", "KEYS")):
        if value := plain.pop(field, None):
            plain["properties"][name] = value if isinstance(value, str) else " ".join(value)
    body = plain.pop("body", None)
    plain["bodyBase64"] = base64.b64encode(
        body if isinstance(body, bytes) else body_of(message)).decode()
    return plain
