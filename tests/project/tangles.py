"""Random projects in which modules lean on each other in all the ways that the link checks judge."""

COUNT = 6


def module_text(random, n):
    """Most are right by themselves, and import only modules before them."""

    def rarely(chance=0.06):
        return random.random() < chance

    others = [other for other in range(COUNT + 1) if other != n and rarely(0.5 if other < n else 0.02)]
    skills = [f"Do{other}" for other in others]
    lines = [] if rarely(0.02) else [f"module m{random.randrange(COUNT) if rarely(0.03) else n}"]
    for other in others:
        lines.append(f"import skill Do{other} from m{other}")
        lines += [f"import agent Agent{other} from m{other}"] * rarely(0.4)
    reads = rarely(0.2)
    lines += f"memory Notes{n}", f"tool Tool{n}", "    gives Int"
    lines += ["    requires memory_read", f"    uses memory Notes{n} read"] * reads

    callees = [f"Tool{n}", *skills, *[f"Do{n}"] * rarely(0.15)]
    lines += f"skill Do{n}", "    gives Int", *(f"    uses {callee}" for callee in callees)
    lines += [f"    memory Notes{n} read"] * reads
    lines.append("    do")
    for index, callee in enumerate(callee for callee in callees if rarely(0.7)):
        lines += f"        {callee}", f"            into result{index}"
    lines.append(f"        give {'nothing' if rarely() else random.randrange(9)}")

    lines += f"agent Agent{n}", '    responsibility "Decides."', "    gives Int"
    lines += (f"    uses {skill}" for skill in [f"Do{n}", *skills] if rarely(0.3))
    caller = random.randrange(COUNT) if rarely(0.3) else n
    lines.append(f"    callable_by strategy m{caller}.Run{caller}")
    lines += f"strategy Run{n}", "    do", "        stop"
    return "\n".join(lines) + "\n"


def edited(random, n, text):
    """Another module altogether, or the same with another line in a body."""
    if random.random() < 0.4:
        return module_text(random, n)
    lines = text.splitlines(keepends=True)
    last = next(index for index, line in enumerate(lines) if line.startswith("        give"))
    call = f"        {random.choice([f'Do{n}', f'Tool{n}'])}\n            into extra{len(lines)}\n"
    if random.random() < 0.3:
        lines.insert(last, call)
    else:
        lines[last] = f"        give {random.choice(['nothing', 1, 2, 3])}\n"
    return "".join(lines)
