"""The genes behind common antibody names."""

import re

import pandas as pd

# Targets whose name is not their gene's symbol. CD45's isoforms are left out: they come from one
# gene by splicing, so its count tells nothing about either.
_TARGETS = """
CD3:CD3D,CD3E,CD3G CD8:CD8A,CD8B CD10:MME CD11a:ITGAL CD11b:ITGAM CD11c:ITGAX CD13:ANPEP CD15:FUT4
CD16:FCGR3A,FCGR3B CD18:ITGB2 CD20:MS4A1 CD21:CR2 CD23:FCER2 CD25:IL2RA CD26:DPP4 CD29:ITGB1 CD30:TNFRSF8
CD31:PECAM1 CD32:FCGR2A,FCGR2B CD35:CR1 CD39:ENTPD1 CD41:ITGA2B CD42a:GP9 CD42b:GP1BA CD43:SPN CD45:PTPRC
CD49a:ITGA1 CD49b:ITGA2 CD49d:ITGA4 CD49e:ITGA5 CD49f:ITGA6 CD50:ICAM3 CD51:ITGAV CD54:ICAM1 CD56:NCAM1
CD57:B3GAT1 CD61:ITGB3 CD62E:SELE CD62L:SELL CD62P:SELP CD64:FCGR1A CD66a:CEACAM1 CD66b:CEACAM8 CD71:TFRC
CD73:NT5E CD85j:LILRB1 CD85k:LILRB4 CD88:C5AR1 CD89:FCAR CD90:THY1 CD94:KLRD1 CD95:FAS CD98:SLC3A2
CD102:ICAM2 CD103:ITGAE CD105:ENG CD106:VCAM1 CD107a:LAMP1 CD110:MPL CD112:NECTIN2 CD114:CSF3R CD115:CSF1R
CD116:CSF2RA CD117:KIT CD119:IFNGR1 CD122:IL2RB CD123:IL3RA CD124:IL4R CD126:IL6R CD127:IL7R CD130:IL6ST
CD132:IL2RG CD133:PROM1 CD134:TNFRSF4 CD135:FLT3 CD137:TNFRSF9 CD138:SDC1 CD140a:PDGFRA CD140b:PDGFRB
CD141:THBD CD142:F3 CD144:CDH5 CD146:MCAM CD147:BSG CD150:SLAMF1 CD152:CTLA4 CD154:CD40LG CD155:PVR
CD158a:KIR2DL1 CD158b:KIR2DL2,KIR2DL3 CD158e1:KIR3DL1 CD159a:KLRC1 CD159c:KLRC2 CD161:KLRB1 CD162:SELPLG
CD166:ALCAM CD169:SIGLEC1 CD172a:SIRPA CD178:FASLG CD181:CXCR1 CD182:CXCR2 CD183:CXCR3 CD184:CXCR4
CD185:CXCR5 CD186:CXCR6 CD191:CCR1 CD192:CCR2 CD193:CCR3 CD194:CCR4 CD195:CCR5 CD196:CCR6 CD197:CCR7
CD199:CCR9 CD201:PROCR CD203c:ENPP3 CD204:MSR1 CD205:LY75 CD206:MRC1 CD223:LAG3 CD235a:GYPA
CD235ab:GYPA,GYPB CD252:TNFSF4 CD267:TNFRSF13B CD268:TNFRSF13C CD269:TNFRSF17 CD270:TNFRSF14 CD271:NGFR
CD272:BTLA CD273:PDCD1LG2 CD275:ICOSLG CD278:ICOS CD279:PDCD1 CD282:TLR2 CD284:TLR4 CD294:PTGDR2
CD303:CLEC4C CD304:NRP1 CD305:LAIR1 CD309:KDR CD314:KLRK1 CD319:SLAMF7 CD324:CDH1 CD326:EPCAM CD328:SIGLEC7
CD335:NCR1 CD336:NCR2 CD337:NCR3 CD352:SLAMF6 CD357:TNFRSF18 CD366:HAVCR2 CD370:CLEC9A CD371:CLEC12A
HLADR:HLA-DRA,HLA-DRB1 HLAABC:HLA-A,HLA-B,HLA-C HLADQ:HLA-DQA1,HLA-DQB1 HLADP:HLA-DPA1,HLA-DPB1
IgA:IGHA1,IGHA2 IgD:IGHD IgE:IGHE IgM:IGHM Igkappa:IGKC Iglambda:IGLC2,IGLC3 FceRI:FCER1A FceRIa:FCER1A
TCRab:TRAC,TRBC1,TRBC2 TCRgd:TRDC,TRGC1,TRGC2 TCRVa72:TRAV1-2 TCRVa24Ja18:TRAV10 TCRVd2:TRDV2 TCRVg9:TRGV9
PD1:PDCD1 PDL1:CD274 PDL2:PDCD1LG2 TIM3:HAVCR2 OX40:TNFRSF4 41BB:TNFRSF9 GITR:TNFRSF18 BCMA:TNFRSF17
NKG2A:KLRC1 NKG2C:KLRC2 NKG2D:KLRK1 NKp30:NCR3 NKp44:NCR2 NKp46:NCR1 CRTH2:PTGDR2 cKit:KIT Ki67:MKI67
Tbet:TBX21 GranzymeB:GZMB Perforin:PRF1 Podoplanin:PDPN Vimentin:VIM ECadherin:CDH1 Integrinb7:ITGB7
F480:Adgre1 NK11:Klrb1c Ly6C:Ly6c1,Ly6c2 IAIE:H2-Aa,H2-Ab1,H2-Eb1 Sca1:Ly6a Ter119:Gypa
"""
_GREEK = str.maketrans("αβγδεκλ", "abgdekl")
# What vendors and pipelines put around a target's name.
_WRAPPING = re.compile(
    r"^(?:(?:adt|ab|anti|prot|protein|hu|human|ms|mouse|humsrt|hums)[-_.: ]+)+"
    r"|[-_.: ]*(?:totalseq.*|[-_.: ](?:adt|prot|protein|ab|pabo))$",
    re.IGNORECASE,
)
_CONTROL = re.compile("isotype|control|ctrl", re.IGNORECASE)


def antibody_genes(antibodies: pd.Index) -> pd.DataFrame:
    """The `position` of each antibody beside each `name` that its gene may have.

    An antibody that the table does not know is taken to be named after its gene.
    """
    table = {_plain(target): genes.split(",") for target, genes in (e.split(":") for e in _TARGETS.split())}
    rows = [
        (position, gene)
        for position, antibody in enumerate(map(str, antibodies))
        if not _CONTROL.search(antibody)
        for gene in _genes(_WRAPPING.sub("", antibody.strip()), table)
    ]
    return pd.DataFrame(rows, columns=["position", "name"]).astype({"position": "int64"})


def _genes(target: str, table: dict[str, list[str]]) -> list[str]:
    # "CD4.1" is a second CD4, not CD41. "CD197 (CCR7)" and "CD3_UCHT1" start with their target too.
    target = re.sub(r"(?i)^(CD\d+)[-_. ]\d.*", r"\1", target)
    head = re.split(r"[-_.:|/( ]", target)[0]
    readings = [target, head] if re.fullmatch(r"CD\d+\w*", head, re.IGNORECASE) else [target]
    known = next((table[_plain(name)] for name in readings if _plain(name) in table), None)
    return known or list(dict.fromkeys([*readings, target.replace(".", "-"), _plain(target)]))


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold().translate(_GREEK))
