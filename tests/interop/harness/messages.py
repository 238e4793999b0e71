"""Messages between the shape that mqstore uses and the plainer one of the Java tools."""

import base64
import ipaddress


def body_of(message):
    """The body as bytes, whichever field holds it."""
    if "bodyBase64" in message:
        return base64.b64decode(message["bodyBase64"])
    body = message["body"]
    return body if isinstance(body, bytes) else body.encode()


def for_java(message):
    """Moves `msgId`, `tags` and `keys` into the properties, and encodes the body."""
    if "batch" in message:
        return {**message, "batch": [for_java({"topic": message["topic"], **member})
                                     for member in message["batch"]]}
    plain = {**message, "properties": dict(message.get("properties", {}))}
    for field, name in (("msgId", "UNIQ_KEY"), ("tags", "TAGS"), ("keys", "KEYS")):
        if value := plain.pop(field, None):
            plain["properties"][name] = value if isinstance(value, str) else " ".join(value)
    plain["bodyBase64"] = base64.b64encode(body_of(message)).decode()
    plain.pop("body", None)
    return plain


def as_dumped(message):
    """A message from the Java tools, as `mqstore dump` would print it."""
    dumped = dict(message)
    properties = message["properties"]
    for field, name in (("msgId", "UNIQ_KEY"), ("tags", "TAGS")):
        if name in properties:
            dumped[field] = properties[name]
    if "KEYS" in properties:
        dumped["keys"] = [key for key in properties["KEYS"].split(" ") if key]
    for field in ("bornHost", "storeHost"):
        address, port = message[field].rsplit(":", 1)
        if address.startswith("["):
            dumped[field] = f"[{ipaddress.ip_address(address[1:-1])}]:{port}"
    try:
        dumped["body"] = body_of(message).decode()
        del dumped["bodyBase64"]
    except UnicodeDecodeError:
        pass
    return dumped
